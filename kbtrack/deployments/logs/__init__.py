"""What a log says that vLLM chose, beside what is predicted."""
