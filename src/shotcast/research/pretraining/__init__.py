"""Training a classifier on source classes, as section 6.1 of the paper does. Recipes and datasets need no torch."""
