-- Shared part: each session's receipt, which is the number, time and answers of its last batch.

local RECEIPT_LAYOUT, RECEIPT_LIFETIME = '>I7I6I4c0', 3600 * 1000

-- Receipts have no TTL, since eviction would let a batch apply twice. Each new session clears out old ones.
local function registerSession(receiptField)
  local sessions = tenantKey('sessions')
  for _, field in ipairs(call('ZRANGEBYSCORE', sessions, '0', formatInt(now - RECEIPT_LIFETIME), 'LIMIT', '0', '64')) do
    local receipt = call('HGET', STATE, field)
    local used = receipt and select(2, unpackBytes(RECEIPT_LAYOUT, receipt)) or 0
    if used > now - RECEIPT_LIFETIME then
      call('ZADD', sessions, formatInt(used), field)
    else
      call('ZREM', sessions, field)
      call('HDEL', STATE, field)
    end
  end
  call('ZADD', sessions, formatInt(now), receiptField)
end

-- Returns the receipt's batch number. For a missing receipt it returns 0 and the time of the
-- newest registration, from which the caller can tell whether registerSession has removed it.
local function describeReceipt(receipt)
  if receipt then return (unpackBytes(RECEIPT_LAYOUT, receipt)), 0 end
  return 0, tonumber(call('ZRANGE', tenantKey('sessions'), '-1', '-1', 'WITHSCORES')[2]) or 0
end
