"""The knowledge base for looking at: a static site, and the graph."""
