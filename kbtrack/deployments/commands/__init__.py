"""How vLLM is started, read from commands, scripts, compose files and manifests."""
