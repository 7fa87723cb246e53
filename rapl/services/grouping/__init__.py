"""Computing, caching and querying the proposed groups."""
