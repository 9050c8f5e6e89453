-- Leases entries from several work queues under one token.
--
-- KEYS[1]  the tenant's key
-- ARGV[1]  the lease duration, in milliseconds
-- ARGV[2]  the maximum body bytes
-- ARGV[3]  the maximum number of entries
-- ARGV[4]  for each request, MaxEntries (4 bytes) and ExpiredOnly (1)
-- ARGV[5]  an 8-byte nonce that identifies this claim
-- ARGV[6]  '1' if this call is a retry
-- ARGV[7…] each request's queue
--
-- Result: {milliseconds until a record expires, token, the number of entries dropped
-- as unreadable, result...}, with a result for each queue that holds an entry:
-- {the request's index from 0, NextPollDelay in milliseconds or -1, the number of reclaimed rows, row...}.

local FIRST_REQUEST = 7
-- Bounds the markers and leases that one call examines without leasing an entry.
local MAX_WASTED_STEPS = 1000
-- How many of a queue's leases a retried claim searches for its nonce.
local MAX_REPLAY_LEASES = 256
-- A lease's hash field has the entry count (4 bytes), the claim's nonce (8), and an item for each leased span: the
-- span, its request's index, and whether it was reclaimed.
local SPAN_ITEM_LAYOUT, SPAN_ITEM_SIZE, FIRST_SPAN_ITEM = '>c17I4B', 22, 13

local lease, bytesLeft, entriesLeft, nonce, token, droppedCount, wastedStepsLeft

local function getClaimCapacity(request) return bytesLeft > 0 and wastedStepsLeft > 0 and min(request.entriesLeft, entriesLeft) or 0 end

-- Leases as much of run as the request allows. Returns true if that was all of it.
local function leaseRun(request, run)
  local last, hi = run.hi, min(run.hi, run.lo + getClaimCapacity(request) - 1)
  if hi < run.lo then return false end
  local fields = readSegment(run)
  if not fields then
    droppedCount, wastedStepsLeft = droppedCount + last - run.lo + 1, wastedStepsLeft - 1
    remove(extractRun(run, run.lo, last))
    return true
  end
  while hi > run.lo and countBodyBytes(run, run.lo, hi - 1) >= bytesLeft do hi = hi - 1 end
  run = extractRun(run, run.lo, hi)
  local reclaimed = run.state == LEASED
  if reclaimed then leaveState(run) end
  token = token or nextSequence()
  run.state, run.stateValue = LEASED, token
  addToIndex(run)
  local count = hi - run.lo + 1
  request.entriesLeft, entriesLeft = request.entriesLeft - count, entriesLeft - count
  bytesLeft = bytesLeft - countBodyBytes(run, run.lo, hi)
  request.leasedCount = request.leasedCount + count
  request.spans[#request.spans + 1] = pack(SPAN_ITEM_LAYOUT, encodeSpan(run), request.reply[1], reclaimed and 1 or 0)
  request.reply[#request.reply + 1] = encodeRow(run, fields, true)
  return hi == last
end

local function leaseSpan(request, span, state, stateValue)
  for _, run in ipairs(findRuns(span)) do
    if run.state == state and run.stateValue == stateValue and run.queue == request.queue and not leaseRun(request, run) then
      return false
    end
  end
  return true
end

local function reclaimLease(request, expired)
  local leaseField = call('HGET', leaseKey(expired), request.queue.name) or ''
  for at = FIRST_SPAN_ITEM, #leaseField, SPAN_ITEM_SIZE do
    if not leaseSpan(request, sub(leaseField, at, at + 16), LEASED, tonumber(expired)) then return false end
  end
  return true
end

local function reclaimExpired(request)
  local queue, leases = request.queue, queueKey('leases', request.queue)
  while true do
    local first = call('ZRANGE', leases, '0', '0', 'WITHSCORES')
    markChanged(queue).expiresAt = tonumber(first[2]) or NEVER
    if queue.expiresAt > now or getClaimCapacity(request) == 0 then return end
    local isComplete = reclaimLease(request, first[1])
    flushReleases()
    if isComplete then call('ZREM', leases, first[1]) end
    wastedStepsLeft = wastedStepsLeft - 1
  end
end

-- Returns nil if the consumer group had to be recreated, which resets its delivery state.
local function readMarkers(readyStream, from, count)
  local reply = pcall('XREADGROUP', 'GROUP', GROUP, CONSUMER, 'COUNT', formatInt(count), 'STREAMS', readyStream, from)
  if not reply then return {} end
  if not reply.err then return reply[1][2] end
  call('XGROUP', 'CREATE', readyStream, GROUP, '0', 'MKSTREAM')
end

-- The id of a marker that was never rescheduled equals its segment's id, and the segment has the span too.
local function findSpanOfDeletedMarker(queue, id) return getSegmentSpan(call('XRANGE', queueKey('data', queue), id, id)[1]) end

-- A marker stays pending in the consumer group until all its entries have been leased.
local function leaseReady(request, priority)
  local queue, readyStream = request.queue, readyStreamKey(request.queue, priority)
  local state, done = getReadyStreamState(queue, priority), {}
  if state == NO_GROUP then pcall('XGROUP', 'CREATE', readyStream, GROUP, '0', 'MKSTREAM') end
  local from, count = state == HAS_PENDING and '0' or '>', 4
  while getClaimCapacity(request) > 0 do
    count = min(count * 2, 64, getClaimCapacity(request) + 1)
    local markers = readMarkers(readyStream, from, count)
    if markers and from == '0' and #markers == 0 then
      -- Deleting the consumer drops its pending markers. Finished ones are deleted from the stream, so reread it.
      call('XGROUP', 'SETID', readyStream, GROUP, '0')
      markers = nil
    end
    if markers then
      local finished = 0
      for _, marker in ipairs(markers) do
        local number, span = decodeMarker(marker)
        span = span or findSpanOfDeletedMarker(queue, marker[1])
        local before = request.leasedCount
        if getClaimCapacity(request) == 0 or (span and not leaseSpan(request, span, READY, number)) then break end
        if request.leasedCount == before then wastedStepsLeft = wastedStepsLeft - 1 end
        finished = finished + 1
        done[#done + 1] = marker[1]
      end
      if finished < #markers then
        state = HAS_PENDING
        break
      elseif from ~= '>' then
        from = #markers == count and markers[count][1] or '>'
        if from == '>' then state = NONE_PENDING end
      elseif #markers < count then
        call('UNLINK', readyStream)
        return setReadyStreamState(queue, priority, NO_STREAM)
      else
        state = NONE_PENDING
      end
    else
      from, state = '>', NONE_PENDING
    end
  end
  for first = 1, #done, 2000 do
    call('XACK', readyStream, GROUP, unpack(done, first, min(first + 1999, #done)))
  end
  callInChunks(done, 'XDEL', readyStream)
  setReadyStreamState(queue, priority, state)
end

-- A queue with entries, but none ready, leased or delayed, has lost a ready stream. This recreates some of its markers.
local function restoreMarkers(queue)
  for _, segment in ipairs(call('XRANGE', queueKey('data', queue), '-', '+', 'COUNT', '16')) do
    local span = getSegmentSpan(segment)
    for _, run in ipairs(span and findRuns(span) or {}) do
      if run.state == READY and run.queue == queue then
        removeFromIndex(run)
        makeReady(run, nextSequence(), now)
        addToIndex(run)
      end
    end
  end
end

local function recordLease(request)
  local queue, expires, name = markChanged(request.queue), now + lease, formatInt(token)
  local count, spans = request.leasedCount, table.concat(request.spans)
  if queue.claimed then count, spans = count + queue.claimed.count, queue.claimed.spans .. spans end
  queue.claimed = { count = count, spans = spans }
  call('HSET', leaseKey(name), queue.name, pack('>I4', count) .. nonce .. spans)
  call('ZADD', queueKey('leases', queue), formatInt(expires), name)
  queue.leased, queue.expiresAt = queue.leased + request.leasedCount, min(queue.expiresAt, expires)
end

local function serveRequest(queue, requestIndex)
  local maxEntries, expiredOnly = unpackBytes('>I4B', ARGV[4], 5 * requestIndex + 1)
  local request = { queue = queue, entriesLeft = maxEntries, leasedCount = 0, spans = {}, reply = { requestIndex, 0, 0 } }
  if queue.expiresAt <= now then reclaimExpired(request) end
  request.reply[3] = #request.spans
  if expiredOnly == 0 and getClaimCapacity(request) > 0 then
    if queue.dueAt <= now then
      promoteDue(queue, min(getClaimCapacity(request) + 128, wastedStepsLeft))
      wastedStepsLeft = math.max(1, wastedStepsLeft - 128)
    end
    for priority = 9, 0, -1 do
      if byte(queue.readyStates, priority + 1) ~= byte(NO_STREAM) and getClaimCapacity(request) > 0 then leaseReady(request, priority) end
    end
  end
  if request.leasedCount > 0 then recordLease(request) end
  if queue.readyStates == NO_STREAMS and queue.leased == 0 and queue.dueAt == NEVER then restoreMarkers(queue) end
  local dueAt = queue.readyStates == NO_STREAMS and queue.dueAt or now
  -- Another node may lease what is due without a wake-up, and that lease may expire.
  if expiredOnly == 1 and dueAt ~= NEVER then dueAt = math.max(dueAt, now) + lease end
  request.reply[2] = timeUntil(min(dueAt, queue.expiresAt))
  return request.reply
end

-- Rebuilds the reply to a retried claim from its lease. Returns nil if the first attempt leased nothing.
local function replayClaim()
  for at = FIRST_REQUEST, #ARGV do
    local queue = getQueue(ARGV[at])
    for _, name in ipairs(call('ZRANGE', queueKey('leases', queue), '0', formatInt(MAX_REPLAY_LEASES), 'REV')) do
      if sub(call('HGET', leaseKey(name), queue.name) or '', 5, 12) == nonce then token = tonumber(name) end
    end
    if token then break end
  end
  if not token then return nil end
  local result = { -1, formatInt(token), 0 }
  for at = FIRST_REQUEST, #ARGV do
    local reply, leaseField = { at - FIRST_REQUEST, 0, 0 }, call('HGET', leaseKey(formatInt(token)), ARGV[at]) or ''
    for itemAt = FIRST_SPAN_ITEM, #leaseField, SPAN_ITEM_SIZE do
      local span, requestIndex, reclaimed = unpackBytes(SPAN_ITEM_LAYOUT, leaseField, itemAt)
      for _, run in ipairs(requestIndex == reply[1] and findRuns(span) or {}) do
        local fields = run.state == LEASED and run.stateValue == token and readSegment(run)
        if fields then reply[#reply + 1], reply[3] = encodeRow(run, fields, true), reply[3] + reclaimed end
      end
    end
    result[#result + 1] = reply
  end
  return result
end

function operations.claim()
  lease, bytesLeft, entriesLeft, nonce = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[5]
  token, droppedCount, wastedStepsLeft = nil, 0, MAX_WASTED_STEPS
  local replayed = ARGV[6] == '1' and replayClaim()
  if replayed then return replayed end

  local result = { -1, '', 0 }
  for first = FIRST_REQUEST, math.max(#ARGV, FIRST_REQUEST), 2000 do
    local loaded = call('HMGET', STATE, 'tenant', unpack(ARGV, first, min(first + 1999, #ARGV)))
    if first == FIRST_REQUEST then decodeTenant(loaded[1]) end
    for i = 2, #loaded do
      if loaded[i] then
        local at = first + i - 2
        result[#result + 1] = serveRequest(queues[ARGV[at]] or decodeQueue(ARGV[at], loaded[i]), at - FIRST_REQUEST)
      end
    end
  end
  if #changedQueues > 0 then saveState({}) end
  result[1], result[2], result[3] = timeUntil(sweepAt), token and formatInt(token) or '', droppedCount
  return result
end
