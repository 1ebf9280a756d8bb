"""General-purpose modules, each with one job."""
