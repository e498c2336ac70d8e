"""One file for each command of `easygen-train`."""
