-- Shared part: a commit's writes. Each takes the ARGV indexes of its first and last arguments; its comment lists them.

local writes = {}
local topics
resetHooks[#resetHooks + 1] = function() topics = {} end

local function writeSegment(run, bodies, key, added)
  call('XADD', queueKey('data', run.queue), formatInt(run.segment),
    'span', encodeSpan(run), 'bodies', bodies, 'key', key, 'added', added)
end

-- Writes a segment, and returns its run for the caller to index. The arguments are: queue,
-- head (span, priority, not-before, attached bytes, hasBodiesKey, offsets), bodies or their key[, key, digest, metadata]
local function appendSegment(at, last)
  local queue, head = getQueue(ARGV[at]), ARGV[at + 1]
  local block, lo, hi, priority, notBefore, attachedBytes, hasBodiesKey, offsetsAt = unpackBytes('>c15BBBI8I8B', head)
  local key, digest, metadata = '', '', ''
  if last > at + 2 then key, digest, metadata = ARGV[at + 3], ARGV[at + 4], ARGV[at + 5] end
  promoteDueOnce(queue)
  local run = {
    block = block, lo = lo, hi = hi, state = LISTED, priority = priority, segmentEntries = hi - lo + 1,
    hasMetadata = metadata == '' and 0 or 1, segment = nextSequence(), stateValue = 0, digest = digest, attachedBytes = attachedBytes,
    offsets = sub(head, offsetsAt), queue = queue, hasBodiesKey = hasBodiesKey, member = false,
  }
  local added = formatInt(now)
  if hasBodiesKey == 1 then call('RENAME', ARGV[at + 2], bodiesKey(formatInt(run.segment))) end
  writeSegment(run, hasBodiesKey == 1 and '' or ARGV[at + 2], key, added)
  if digest ~= '' then call('ZADD', queueKey('keys', queue), '0', digest .. encodeOrderedID(run)) end
  if metadata ~= '' then call('HSET', tenantKey('notes'), firstID(run), metadata) end
  if queue.isWork then
    schedule(run, notBefore, run.segment)
  else
    call('XADD', queueKey('order', queue), formatInt(run.segment), 'span', encodeSpan(run), 'since', added)
  end
  return run
end

function writes.put(at, last)
  local run = appendSegment(at, last)
  adjustCounters(run, 1)
  addToIndex(run)
end

-- The arguments of put. Only the entries that exist are moved.
function writes.move(at, last)
  local head = ARGV[at + 1]
  local lo, hi = byte(head, 16, 17)
  local ranges, found = {}, 0
  for _, run in ipairs(findRuns(head)) do
    run = extractRun(run, lo, hi)
    leaveQueue(run)
    found = found + run.hi - run.lo + 1
    if ranges[#ranges] == run.lo - 1 then
      ranges[#ranges] = run.hi
    else
      ranges[#ranges + 1] = run.lo
      ranges[#ranges + 1] = run.hi
    end
  end
  if found == 0 then return end
  local moved = appendSegment(at, last)
  if found < moved.segmentEntries then releaseSegment(moved, moved.segmentEntries - found) end
  for i = 1, #ranges, 2 do
    local run = found == moved.segmentEntries and moved or sliceRun(moved, ranges[i], ranges[i + 1])
    adjustCounters(run, 1)
    addToIndex(run)
  end
end

-- id block, tags as addTags takes them
function writes.tag(at) addTags(ARGV[at], ARGV[at + 1]) end

-- id, tags as addTags takes them
function writes.replaceTags(at)
  local run, slot = findRun(ARGV[at]), byte(ARGV[at], 16)
  if not run then return end
  deleteTags(run.block, slot, slot)
  addTags(run.block, ARGV[at + 1])
end

-- span
function writes.remove(at)
  for _, run in ipairs(findRuns(ARGV[at])) do remove(extractRun(run, byte(ARGV[at], 16, 17))) end
end

-- Removes one entry from the index and returns it, if it is in a work queue.
local function extractWorkEntry(id)
  local run = findRun(id)
  if run and run.queue.isWork then return extractRun(run, byte(id, 16), byte(id, 16)) end
end

-- id, metadata, attached bytes
function writes.updateMetadata(at)
  local id, metadata, attachedBytes = ARGV[at], ARGV[at + 1], tonumber(ARGV[at + 2])
  local run = extractWorkEntry(id)
  if not run then return end
  if metadata ~= '' then
    call('HSET', tenantKey('notes'), id, metadata)
  elseif run.hasMetadata == 1 then
    call('HDEL', tenantKey('notes'), id)
  end
  run.hasMetadata = metadata == '' and 0 or 1
  if attachedBytes > run.attachedBytes then
    markChanged(run.queue).bytes = run.queue.bytes + attachedBytes - run.attachedBytes
    run.attachedBytes = attachedBytes
  end
  addToIndex(run)
end

-- Gives an entry its own segment, so that a long delay does not keep its neighbours' bodies in memory.
local function moveToOwnSegment(run)
  local fields = readSegment(run)
  if not fields then return end
  local bodies = readBodies(run, fields)
  releaseSegment(run, 1)
  run.segment, run.segmentEntries, run.hasBodiesKey, run.offsets = nextSequence(), 1, 0, pack('>I4I4', 0, #bodies)
  writeSegment(run, bodies, '', fields[ADDED])
end

-- id, not-before
function writes.reschedule(at)
  local run = extractWorkEntry(ARGV[at])
  if not run then return end
  leaveState(run)
  promoteDueOnce(run.queue)
  if run.segmentEntries > 1 then moveToOwnSegment(run) end
  schedule(run, tonumber(ARGV[at + 1]), nextSequence())
  addToIndex(run)
end

-- id
function writes.expedite(at)
  local run = findRun(ARGV[at])
  if not run or run.state ~= DELAYED or run.stateValue <= now then return end
  removeFromIndex(run)
  leaveState(run)
  promoteDueOnce(run.queue)
  schedule(run, 0, nextSequence())
  addToIndex(run)
end

-- token, milliseconds
function writes.renew(at)
  local token, expires = ARGV[at], now + ARGV[at + 1]
  for _, name in ipairs(call('HKEYS', leaseKey(token))) do
    local queue = markChanged(getQueue(name))
    call('ZADD', queueKey('leases', queue), formatInt(expires), token)
    if queue.leased > 0 then queue.expiresAt = min(queue.expiresAt, expires) end
  end
end

-- Returns how many entries must be removed from the start of run to bring its list within the limits.
local function countExcessEntries(run, maxEntries, maxBytes)
  local queue, size = run.queue, run.hi - run.lo + 1
  local count = maxEntries > 0 and math.max(0, min(size, queue.entries - maxEntries)) or 0
  local excessBytes = maxBytes > 0 and queue.bytes - maxBytes or 0
  if excessBytes <= 0 then return count end
  if excessBytes > countBodyBytes(run, run.lo, run.hi) then return size end
  count = math.max(count, 1)
  while countBodyBytes(run, run.lo, run.lo + count - 1) < excessBytes do count = count + 1 end
  return count
end

-- list, maximum entries, maximum bytes, added-before, maximum to remove
function writes.trim(at)
  local queue = getQueue(ARGV[at])
  local maxEntries, maxBytes = tonumber(ARGV[at + 1]), tonumber(ARGV[at + 2])
  local before, budget = tonumber(ARGV[at + 3]), tonumber(ARGV[at + 4])
  local from, step = '-', 2
  while not queue.isWork and queue.entries > 0 and budget > 0 do
    local markers = call('XRANGE', queueKey('order', queue), from, '+', 'COUNT', formatInt(step))
    for _, marker in ipairs(markers) do
      local segment, span, added = decodeMarker(marker)
      for _, run in ipairs(span and findRuns(span) or {}) do
        if run.segment == segment then
          local size = run.hi - run.lo + 1
          local count = min(budget, added < before and size or countExcessEntries(run, maxEntries, maxBytes))
          if count > 0 then remove(extractRun(run, run.lo, run.lo + count - 1)) end
          if count < size then return end
          budget = budget - count
        end
      end
    end
    if #markers < step then return end
    from, step = '(' .. markers[step][1], min(step * 4, 64)
  end
end

-- key...
function writes.delete(at, last) deleteRecords({ unpack(ARGV, at, last) }) end

-- lower bound, upper bound
function writes.clear(at) clearRecords(ARGV[at], ARGV[at + 1]) end

-- (key, value, expiry or 0)...
writes.set = setRecords

-- lower bound, upper bound
function writes.persist(at) persistRecords(ARGV[at], ARGV[at + 1]) end

-- topic
function writes.wakeup(at) topics[#topics + 1] = ARGV[at] end
