"""Study planning: search the campaigns' seeded data sets for a sample size or an effect."""
