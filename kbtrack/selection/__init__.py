"""Everything that is specific to vLLM: registries, gates, selectors, loaders and machines."""
