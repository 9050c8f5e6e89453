// Builds responses of /v1/stats.

/**
 * Returns the statistics of `node` at `second`, when `channel` has had `success` calls of 250 ms each.
 * @param {string} channel @param {string} node @param {number} second @param {number} success
 */
const createStats = (channel, node, second, success) => ({
  node,
  time: new Date(1000 * second),
  storedBytes: 0,
  latencyBounds: [1],
  channels: [{ name: channel, calls: { byResult: { success }, byLatency: [success, 0], seconds: success / 4 } }],
});

module.exports = { createStats };
