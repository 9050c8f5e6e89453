-- Shared part: versioned records. A small value follows its header in the
-- versions hash. A large one is in the values hash, so that guards and deletes do not read it.

local RECORD_LAYOUT, RECORD_HEADER, MAX_INLINE_VALUE = '>I7I6I4', 17, 256
local RECORD_BATCH_SIZE = 500

-- Returns the version (0 if absent or expired), the expiry (0 for none) and the value's size.
local function decodeRecord(packed)
  if not packed then return 0, 0, 0 end
  local version, expires, size = unpackBytes(RECORD_LAYOUT, packed)
  if expires > 0 and expires <= now then version = 0 end
  return version, expires, size
end

local function readRecordValue(key, packed, size)
  if size <= MAX_INLINE_VALUE then return sub(packed, RECORD_HEADER + 1) end
  return call('HGET', tenantKey('values'), key) or ''
end

-- keys must be distinct, and at most RECORD_BATCH_SIZE.
local function deleteRecords(keys)
  if #keys == 0 then return end
  for _, packed in ipairs(call('HMGET', VERSIONS, unpack(keys))) do
    local _, _, size = decodeRecord(packed)
    tenantBytes = tenantBytes - size
  end
  call('HDEL', VERSIONS, unpack(keys))
  call('HDEL', tenantKey('values'), unpack(keys))
  call('ZREM', tenantKey('names'), unpack(keys))
  call('ZREM', tenantKey('expiries'), unpack(keys))
end

-- from and to are bounds as ZRANGEBYLEX takes them.
local function listRecordKeys(from, to, limit)
  return call('ZRANGEBYLEX', tenantKey('names'), from, to, 'LIMIT', '0', formatInt(limit))
end

local function clearRecords(from, to)
  repeat
    local keys = listRecordKeys(from, to, RECORD_BATCH_SIZE)
    deleteRecords(keys)
  until #keys < RECORD_BATCH_SIZE
end

-- Stores the records in ARGV from at to last, each a key, a value and an expiry or 0. Their keys must be distinct, and at
-- most RECORD_BATCH_SIZE.
local function setRecords(at, last)
  local keys, fields, newNames = {}, {}, {}
  for i = at, last, 3 do keys[#keys + 1] = ARGV[i] end
  for index, old in ipairs(call('HMGET', VERSIONS, unpack(keys))) do
    local key, value, expires = keys[index], ARGV[at + 3 * index - 2], tonumber(ARGV[at + 3 * index - 1])
    local _, oldExpires, oldSize = decodeRecord(old)
    local packed = pack(RECORD_LAYOUT, nextSequence(), expires, #value)
    if #value > MAX_INLINE_VALUE then
      call('HSET', tenantKey('values'), key, value)
    else
      if oldSize > MAX_INLINE_VALUE then call('HDEL', tenantKey('values'), key) end
      packed = packed .. value
    end
    fields[2 * index - 1], fields[2 * index] = key, packed
    if not old then
      local count = #newNames
      newNames[count + 1], newNames[count + 2] = '0', key
    end
    if expires > 0 then
      call('ZADD', tenantKey('expiries'), formatInt(expires), key)
      sweepAt = min(sweepAt, expires)
    elseif oldExpires > 0 then
      call('ZREM', tenantKey('expiries'), key)
    end
    tenantBytes = tenantBytes + #value - oldSize
  end
  call('HSET', VERSIONS, unpack(fields))
  if #newNames > 0 then call('ZADD', tenantKey('names'), unpack(newNames)) end
end

local function persistRecords(from, to)
  repeat
    local keys = listRecordKeys(from, to, RECORD_BATCH_SIZE)
    for _, key in ipairs(keys) do
      local packed = call('HGET', VERSIONS, key)
      local version, expires, size = decodeRecord(packed)
      if version > 0 and expires > 0 then
        call('HSET', VERSIONS, key, pack(RECORD_LAYOUT, version, 0, size) .. sub(packed, RECORD_HEADER + 1))
        call('ZREM', tenantKey('expiries'), key)
      end
      from = '(' .. key
    end
  until #keys < RECORD_BATCH_SIZE
end

-- Deletes one batch of expired records.
local function sweepRecords()
  deleteRecords(call('ZRANGEBYSCORE', tenantKey('expiries'), '0', formatInt(now), 'LIMIT', '0', formatInt(RECORD_BATCH_SIZE)))
  sweepAt = tonumber(call('ZRANGE', tenantKey('expiries'), '0', '0', 'WITHSCORES')[2]) or NEVER
end
