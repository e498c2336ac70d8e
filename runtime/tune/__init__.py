"""`easygen-rt tune`: the fastest settings within a bound on fidelity, for one speaker and device."""
