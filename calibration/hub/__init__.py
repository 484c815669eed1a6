"""The hub: where clinics pool their corrections, and get releases."""
