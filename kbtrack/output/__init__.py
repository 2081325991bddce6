"""Results as reports and as a static site. Nothing here decides anything."""
