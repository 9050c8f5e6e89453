-- Reads records atomically.
--
-- KEYS[1]  the tenant's key
-- ARGV     the records' keys
--
-- Result: {version, expiry or 0, value} for each key, with version 0 for one that is absent.

function operations.get()
  local result = {}
  for i, key in ipairs(ARGV) do
    local packed = call('HGET', VERSIONS, key)
    local version, expires, size = decodeRecord(packed)
    result[i] = version > 0 and { version, expires, readRecordValue(key, packed, size) } or { 0, 0, '' }
  end
  return result
end
