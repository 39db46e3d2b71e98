"""Creates, checks, compacts and upgrades stores."""
