package catalog

// UnloadModules frees the compiled code and idle instances of every channel, for a tenant that has been deleted.
func (c *Catalog) UnloadModules() {
	for hash := range c.modules.All() {
		c.Engine.UnloadModule(hash)
	}
}
