"""A binary network as layers, integer thresholds and cycle counts. Only numpy is used."""
