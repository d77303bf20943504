"""``segment serve``: the report's pages on the whole corpus, with the user's decisions."""
