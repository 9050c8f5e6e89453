-- Shared part: the id index. A run is the entries lo..hi of one id block that share a segment and a state. Runs
-- never overlap. An entry with a key, metadata, attachments or a delay is a run by itself.

-- A run's stateValue is its marker's id when READY, its token when LEASED and its due time when DELAYED.
local LISTED, READY, LEASED, DELAYED, BLOCKED = 0, 1, 2, 3, 4
local RUN_LAYOUT = '>BBBBBBBI7I7Bc0Bc0'
local MEMBER_LAYOUT = RUN_LAYOUT .. 'c0c0'

-- A per-call cache of each block: its index key, and its runs by first slot and by each slot that was looked up. A
-- run's member is false once it is removed from the index.
local blockCaches
resetHooks[#resetHooks + 1] = function() blockCaches = {} end

local function getBlockCache(block)
  local cache = blockCaches[block]
  if not cache then
    cache = { key = indexKey(block) }
    blockCaches[block] = cache
  end
  return cache
end

local SLOT_TEXT = {}
for slot = 0, 255 do SLOT_TEXT[slot] = format('%d', slot) end

-- segmentEntries is the number of entries that the segment was written with. offsets has the start of each body in
-- the segment, and the end of the last. hasBodiesKey is 1 if the bodies are in a separate key.
local function decodeRun(block, member)
  local lo, hi, state, priority, segmentEntries, hasMetadata, hasBodiesKey, segment, stateValue, digest, attachedBytes, at =
    unpackBytes(RUN_LAYOUT, member)
  local nameAt = at + 4 * (hi - lo + 2)
  return {
    block = block, lo = lo, hi = hi, state = state, priority = priority, segmentEntries = segmentEntries, hasMetadata = hasMetadata, hasBodiesKey = hasBodiesKey,
    segment = segment, stateValue = stateValue, digest = digest, attachedBytes = attachedBytes == '' and 0 or tonumber(attachedBytes),
    offsets = sub(member, at, nameAt - 1), queue = getQueue(sub(member, nameAt)), member = member,
  }
end

local function addToIndex(run)
  local cache, attachedBytes = getBlockCache(run.block), run.attachedBytes > 0 and formatInt(run.attachedBytes) or ''
  run.member = pack(MEMBER_LAYOUT, run.lo, run.hi, run.state, run.priority, run.segmentEntries, run.hasMetadata, run.hasBodiesKey,
    run.segment, run.stateValue, #run.digest, run.digest, #attachedBytes, attachedBytes, run.offsets, run.queue.name)
  call('ZADD', cache.key, SLOT_TEXT[run.hi], run.member)
  cache[run.lo] = run
end

local function removeFromIndex(run)
  call('ZREM', getBlockCache(run.block).key, run.member)
  run.member = false
end

-- Returns the run that contains slot, or else the next one in the block.
local function findRunAtOrAfter(block, slot)
  local cache = getBlockCache(block)
  local run = cache[slot]
  if run and run.member and run.lo <= slot and slot <= run.hi then return run end
  local member = call('ZRANGEBYSCORE', cache.key, SLOT_TEXT[slot], '+inf', 'LIMIT', '0', '1')[1]
  if not member then return nil end
  -- One table for each member, so that a change through one lookup is seen through all.
  run = cache[byte(member)]
  if not run or run.member ~= member then
    run = decodeRun(block, member)
    cache[run.lo] = run
  end
  if run.lo <= slot then cache[slot] = run end
  return run
end

local function findRun(id)
  local run = findRunAtOrAfter(sub(id, 1, 15), byte(id, 16))
  if run and run.lo <= byte(id, 16) then return run end
end

local function firstID(run) return run.block .. char(run.lo) end

-- A span is 17 bytes: an id, and the last slot of a range that starts with it.
local function encodeSpan(run) return run.block .. char(run.lo, run.hi) end

local function findRuns(span)
  local block, slot, hi = sub(span, 1, 15), byte(span, 16, 17)
  local runs = {}
  while slot <= hi do
    local run = findRunAtOrAfter(block, slot)
    if not run or run.lo > hi then break end
    runs[#runs + 1] = run
    slot = run.hi + 1
  end
  return runs
end

local function getBodyOffset(run, slot) return (unpackBytes('>I4', run.offsets, 4 * (slot - run.lo) + 1)) end

local function countBodyBytes(run, lo, hi) return getBodyOffset(run, hi + 1) - getBodyOffset(run, lo) end

-- Returns a copy of run that is restricted to the slots lo..hi.
local function sliceRun(run, lo, hi)
  lo, hi = math.max(lo, run.lo), min(hi, run.hi)
  return {
    block = run.block, lo = lo, hi = hi, state = run.state, priority = run.priority, segmentEntries = run.segmentEntries,
    hasMetadata = run.hasMetadata, segment = run.segment, stateValue = run.stateValue, digest = run.digest, attachedBytes = run.attachedBytes,
    offsets = sub(run.offsets, 4 * (lo - run.lo) + 1, 4 * (hi - run.lo + 2)), queue = run.queue,
    hasBodiesKey = run.hasBodiesKey, member = false,
  }
end

-- Removes the slots lo..hi of run from the index, and returns them as a run.
local function extractRun(run, lo, hi)
  removeFromIndex(run)
  if lo <= run.lo and run.hi <= hi then return run end
  if run.lo < lo then addToIndex(sliceRun(run, run.lo, lo - 1)) end
  if hi < run.hi then addToIndex(sliceRun(run, hi + 1, run.hi)) end
  return sliceRun(run, lo, hi)
end

-- Returns the id of the oldest entry with this key digest, or nil.
local function findOldestWithKey(queue, digest)
  local member = call('ZRANGEBYLEX', queueKey('keys', queue), '[' .. digest, '(' .. digest .. '\255', 'LIMIT', '0', '1')[1]
  return member and sub(member, 24)
end

-- Returns the id, span and time of a marker in a ready stream or in a list's order stream. For a deleted or
-- malformed marker it returns only the id.
local function decodeMarker(marker)
  local number, fields = tonumber(string.match(marker[1], '^%d+')), marker[2]
  if not fields or #fields ~= 4 or #fields[2] ~= 17 or not tonumber(fields[4]) then return number end
  return number, fields[2], tonumber(fields[4])
end
