"""`easygen-train`: footage becomes a checkpoint."""
