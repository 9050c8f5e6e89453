-- Shared part: state transitions of runs. Each function takes a run that is not in the index, and the caller adds
-- it again unless it is deleted.

-- The work queues that need a wake-up, as both a set and a list.
local wakeupQueues

local function addWakeup(queue)
  if not wakeupQueues[queue] then
    wakeupQueues[queue] = true
    wakeupQueues[#wakeupQueues + 1] = queue.name
  end
end

-- Each wake-up is a length, and then a work queue's name or 't' and a topic.
local function encodeWakeups(topics)
  local wakeups = {}
  for i, name in ipairs(wakeupQueues) do wakeups[i] = pack('>I4', #name) .. name end
  for _, topic in ipairs(topics) do wakeups[#wakeups + 1] = pack('>I4', #topic + 1) .. 't' .. topic end
  return table.concat(wakeups)
end

local function encodeOrderedID(run) return pack('>I7', run.segment) .. firstID(run) end

local function makeReady(run, marker, since)
  local queue = run.queue
  run.state, run.stateValue = READY, marker
  call('XADD', readyStreamKey(queue, run.priority), formatInt(marker), 'span', encodeSpan(run), 'since', formatInt(since))
  if getReadyStreamState(queue, run.priority) == NO_STREAM then setReadyStreamState(queue, run.priority, NO_GROUP) end
end

local function makeDue(run, marker, since)
  if run.digest ~= '' and findOldestWithKey(run.queue, run.digest) ~= firstID(run) then
    run.state, run.stateValue = BLOCKED, 0
  else
    makeReady(run, marker, since)
  end
end

local function schedule(run, notBefore, marker)
  addWakeup(run.queue)
  if notBefore <= now then return makeDue(run, marker, now) end
  run.state, run.stateValue = DELAYED, notBefore
  call('ZADD', queueKey('delays', run.queue), formatInt(notBefore), encodeOrderedID(run))
  markChanged(run.queue).dueAt = min(run.queue.dueAt, notBefore)
end

-- Makes up to limit of the due delayed entries ready, or blocked if an older entry has the same key.
local function promoteDue(queue, limit)
  local delays = queueKey('delays', queue)
  local due = call('ZRANGEBYSCORE', delays, '0', formatInt(now), 'LIMIT', '0', formatInt(limit))
  for _, member in ipairs(due) do
    local run = findRun(sub(member, 8))
    if run and run.state == DELAYED then
      removeFromIndex(run)
      makeDue(run, nextSequence(), run.stateValue)
      addToIndex(run)
    end
  end
  callInChunks(due, 'ZREM', delays)
  markChanged(queue).dueAt = tonumber(call('ZRANGE', delays, '0', '0', 'WITHSCORES')[2]) or NEVER
end

-- Promotes due entries once per call, so that they precede an entry that becomes ready now.
local function promoteDueOnce(queue)
  if queue.dueAt <= now and not queue.promoted then
    queue.promoted = true
    promoteDue(queue, 32)
  end
end

local function deleteMarker(run)
  local readyStream, marker = readyStreamKey(run.queue, run.priority), formatInt(run.stateValue)
  if run.segmentEntries > 1 then
    local found = call('XRANGE', readyStream, marker, marker)[1]
    for _, other in ipairs(found and findRuns(found[2][2]) or {}) do
      if other.state == READY and other.stateValue == run.stateValue then return end
    end
  end
  call('XDEL', readyStream, marker)
  if call('XLEN', readyStream) == 0 then
    call('DEL', readyStream)
    setReadyStreamState(run.queue, run.priority, NO_STREAM)
  else
    call('XACK', readyStream, GROUP, marker)
  end
end

-- A lease's field for a queue starts with the number of entries that it still holds; claim.lua defines the rest.
local function releaseLease(queue, token, count)
  token = formatInt(token)
  local leaseField = call('HGET', leaseKey(token), queue.name)
  local left = leaseField and unpackBytes('>I4', leaseField) - count or 0
  if left > 0 then
    call('HSET', leaseKey(token), queue.name, pack('>I4', left) .. sub(leaseField, 5))
  else
    call('HDEL', leaseKey(token), queue.name)
    call('ZREM', queueKey('leases', queue), token)
  end
end

-- Releases are accumulated, since a commit usually ends many runs of one lease.
local pendingReleases
resetHooks[#resetHooks + 1] = function() wakeupQueues, pendingReleases = {}, {} end

local function flushReleases()
  for _, release in ipairs(pendingReleases) do releaseLease(release.queue, release.token, release.count) end
  pendingReleases = {}
end

local function leaveState(run)
  local queue, count = run.queue, run.hi - run.lo + 1
  if run.state == LEASED then
    local last = pendingReleases[#pendingReleases]
    if last and last.queue == queue and last.token == run.stateValue then
      last.count = last.count + count
    else
      pendingReleases[#pendingReleases + 1] = { queue = queue, token = run.stateValue, count = count }
    end
    markChanged(queue).leased = queue.leased - count
    if queue.leased == 0 then queue.expiresAt = NEVER end
  elseif run.state == READY then
    deleteMarker(run)
  elseif run.state == DELAYED then
    call('ZREM', queueKey('delays', queue), encodeOrderedID(run))
  end
end

-- A segment is deleted with the last of its entries.
local function releaseSegment(run, count)
  local queue, id, segmentEntries = run.queue, formatInt(run.segment), run.segmentEntries
  if count < segmentEntries then
    if call('HINCRBY', tenantKey('departed'), id, formatInt(count)) < segmentEntries then return end
    call('HDEL', tenantKey('departed'), id)
  end
  if run.hasBodiesKey == 1 then call('DEL', bodiesKey(id)) end
  markChanged(queue).emptySegments = queue.emptySegments or {}
  queue.emptySegments[#queue.emptySegments + 1] = id
end

local function releaseOrderingKey(run)
  local queue = run.queue
  call('ZREM', queueKey('keys', queue), run.digest .. encodeOrderedID(run))
  if not queue.isWork or run.state == BLOCKED then return end
  local id = findOldestWithKey(queue, run.digest)
  local successor = id and findRun(id)
  if not successor then return end
  addWakeup(queue)
  if successor.state == BLOCKED then
    removeFromIndex(successor)
    makeReady(successor, nextSequence(), now)
    addToIndex(successor)
  end
end

local function adjustCounters(run, sign)
  local queue, bytes = markChanged(run.queue), countBodyBytes(run, run.lo, run.hi)
  queue.entries = queue.entries + sign * (run.hi - run.lo + 1)
  queue.bytes = queue.bytes + sign * (bytes + run.attachedBytes)
  tenantBytes = tenantBytes + sign * bytes
end

local function leaveQueue(run)
  leaveState(run)
  releaseSegment(run, run.hi - run.lo + 1)
  if run.digest ~= '' then releaseOrderingKey(run) end
  if run.hasMetadata == 1 then call('HDEL', tenantKey('notes'), firstID(run)) end
  adjustCounters(run, -1)
end

local function remove(run)
  leaveQueue(run)
  deleteTags(run.block, run.lo, run.hi)
  if run.attachedBytes > 0 then
    -- The bounds of ID.AttachmentPrefix: '0' is the byte after '/'.
    local owner = '@' .. format(string.rep('%02x', 16), byte(firstID(run), 1, 16))
    clearRecords('[' .. owner .. '/', '(' .. owner .. '0')
  end
end
