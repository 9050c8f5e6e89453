package catalog

// ListIndexedChannels returns the names of the channels that have an index setting.
func (c *Catalog) ListIndexedChannels() (names []string) {
	for name, channel := range c.channels.All() {
		if len(channel.Settings.Index) > 0 {
			names = append(names, name)
		}
	}
	return names
}
