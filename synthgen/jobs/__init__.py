"""Making a data set: deciding which shards are still needed, and having workers render them."""
