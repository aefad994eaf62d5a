"""The card schemes' monthly ratios of disputes to sales, and their forecast."""
