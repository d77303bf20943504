"""From systems to stored outputs: planning, caching and executing the stages."""
