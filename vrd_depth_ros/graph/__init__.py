"""The scene graph, its JSON form, its words and its queries."""
