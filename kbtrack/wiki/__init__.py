"""People's notes, and the claims, sentences and citations in them."""
