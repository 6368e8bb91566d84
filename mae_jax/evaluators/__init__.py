"""Measurements of a model on held-out clips. Each needs one of a method's predictors."""
