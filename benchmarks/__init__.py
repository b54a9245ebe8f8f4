"""Times nbdoctor beside its peers: `./run benchmark [NAME...]`. docs/performance.md holds the figures."""
