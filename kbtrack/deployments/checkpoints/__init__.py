"""What vLLM makes of a checkpoint on one machine: its loader is followed to the selectors."""
