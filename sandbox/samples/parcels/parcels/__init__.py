"""Prices and labels for a small parcel carrier."""
