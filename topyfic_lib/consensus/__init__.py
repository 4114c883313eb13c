"""From many runs to the topics that recur."""
