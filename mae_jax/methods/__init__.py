"""Training methods: each is a small plug-in for the one loop."""
