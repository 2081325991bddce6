"""vLLM's text as definitions and lines, and what became of them in another revision."""
