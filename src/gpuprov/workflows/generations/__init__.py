"""The generations on a cluster, and what is using them."""
