-- Measures a tenant and its queues.
--
-- KEYS[1]  the tenant's key
-- ARGV     the queues, or none for all that hold an entry
--
-- Result: {milliseconds until a record expires, the tenant's bytes,
-- a row for each queue...}. A row is its entries, leased, delayed, bytes and oldest or 0, then its name.

local USAGE_LAYOUT = '>i8i8i8i8i8c0'
local EXISTING_STREAMS = '()[^' .. NO_STREAM .. ']'

local function getMarkerTime(key, position)
  local marker = call('XRANGE', key, '-', '+', 'COUNT', formatInt(position))[position]
  return marker and select(3, decodeMarker(marker))
end

local function getFirstMarkerTime(key) return getMarkerTime(key, 1) or getMarkerTime(key, 2) or NEVER end

local function measure(queue)
  local oldest, delayed = NEVER, 0
  if not queue.isWork then oldest = getFirstMarkerTime(queueKey('order', queue)) end
  for at in string.gmatch(queue.readyStates, EXISTING_STREAMS) do oldest = min(oldest, getFirstMarkerTime(readyStreamKey(queue, at - 1))) end
  if queue.dueAt ~= NEVER then
    local delays = queueKey('delays', queue)
    delayed = call('ZCOUNT', delays, '(' .. formatInt(now), '+inf')
    local due = tonumber(call('ZRANGE', delays, '0', '0', 'WITHSCORES')[2]) or NEVER
    if due <= now then oldest = min(oldest, due) end
  end
  return pack(USAGE_LAYOUT, queue.entries, queue.leased, delayed, queue.bytes, oldest == NEVER and 0 or oldest, queue.name)
end

function operations.measure()
  decodeTenant(call('HGET', STATE, 'tenant'))
  local result = { timeUntil(sweepAt), tenantBytes }
  for _, name in ipairs(ARGV) do result[#result + 1] = measure(getQueue(name)) end
  if #ARGV == 0 then
    local fields = call('HGETALL', STATE)
    for i = 1, #fields, 2 do
      if string.find(fields[i], '^[ws]:') then result[#result + 1] = measure(decodeQueue(fields[i], fields[i + 1])) end
    end
  end
  return result
end
