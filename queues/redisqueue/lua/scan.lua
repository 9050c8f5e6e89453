-- Reads one batch of a range of records, in key order.
--
-- KEYS[1]  the tenant's key
-- ARGV[1]  the lower bound, as ZRANGEBYLEX takes it
-- ARGV[2]  the upper bound
-- ARGV[3]  the maximum number of records
-- ARGV[4]  the value bytes at which to stop
--
-- Result: {the lower bound to continue from or '' at the end, {version, expiry or 0, value, key}...}.

function operations.scan()
  local left, bytesLeft = tonumber(ARGV[3]), tonumber(ARGV[4])
  local step = min(left + 16, RECORD_BATCH_SIZE)
  local keys = listRecordKeys(ARGV[1], ARGV[2], step)
  local result = { #keys == step and '(' .. keys[step] or '' }
  for _, key in ipairs(keys) do
    local packed = call('HGET', VERSIONS, key)
    local version, expires, size = decodeRecord(packed)
    if version > 0 then
      result[#result + 1] = { version, expires, readRecordValue(key, packed, size), key }
      left, bytesLeft = left - 1, bytesLeft - size
      if left == 0 or bytesLeft <= 0 then
        result[1] = '(' .. key
        break
      end
    end
  end
  return result
end
