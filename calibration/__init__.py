"""Making models, and fitting them to a site."""
