"""The implementations of the methods that `segment.clustering.config` registers."""
