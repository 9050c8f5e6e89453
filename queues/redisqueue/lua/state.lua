-- Shared part: the clock, the tenant's counters and those of its queues. They
-- are read from the state hash once, and written back once by saveState.

local NEVER = 2 ^ 47
local TENANT_LAYOUT, QUEUE_LAYOUT = '>I7i8I6', '>i8i8i8I6I6c10'

-- The state of each priority's ready stream, stored with the queue so that a claim need not probe the streams.
local NO_STREAM, NO_GROUP, NONE_PENDING, HAS_PENDING = '-', 'u', 'g', 'p'
local NO_STREAMS = '----------'

-- Lua would print a large number with an exponent. The cache helps because a call formats few distinct numbers.
local formattedInts

local function formatInt(number)
  local printed = formattedInts[number]
  if not printed then
    printed = format('%d', number)
    formattedInts[number] = printed
  end
  return printed
end

local micros, now, sequence, tenantBytes, sweepAt, queues, changedQueues

-- Locals persist between calls, so each part with mutable state registers a hook that resets it.
local operations, resetHooks = {}, {}

local function runOperation(operation, keys, args)
  TENANT, ARGV, formattedInts = keys[1], args, {}
  STATE, VERSIONS = tenantKey('state'), tenantKey('versions')
  local formatError = checkFormat(operation)
  if formatError then return formatError end
  local time = call('TIME')
  micros = time[1] * 1000000 + time[2]
  now = floor(micros / 1000)
  sequence, tenantBytes, sweepAt, queues, changedQueues = 0, 0, NEVER, {}, {}
  for i = 1, #resetHooks do resetHooks[i]() end
  return operations[operation]()
end

local function decodeTenant(packed)
  if packed then sequence, tenantBytes, sweepAt = unpackBytes(TENANT_LAYOUT, packed) end
end

-- Allocates segment ids, marker ids, lease tokens and record versions. Following the clock keeps them unique even
-- after Redis has lost its latest writes.
local function nextSequence()
  sequence = sequence < micros and micros or sequence + 1
  return sequence
end

-- dueAt and expiresAt are lower bounds of the earliest due time and of the earliest lease expiry.
local function decodeQueue(name, packed)
  local entries, bytes, leased, dueAt, expiresAt, readyStates = 0, 0, 0, NEVER, NEVER, NO_STREAMS
  if packed then entries, bytes, leased, dueAt, expiresAt, readyStates = unpackBytes(QUEUE_LAYOUT, packed) end
  local queue = {
    name = name, isWork = byte(name) == 119, entries = entries, bytes = bytes, leased = leased,
    dueAt = dueAt, expiresAt = expiresAt, readyStates = readyStates, emptySegments = false, isChanged = false,
  }
  queues[name] = queue
  return queue
end

local function getQueue(name)
  return queues[name] or decodeQueue(name, call('HGET', STATE, name))
end

local function markChanged(queue)
  if not queue.isChanged then
    queue.isChanged = true
    changedQueues[#changedQueues + 1] = queue
  end
  return queue
end

local function getReadyStreamState(queue, priority) return sub(queue.readyStates, priority + 1, priority + 1) end

local function setReadyStreamState(queue, priority, state)
  markChanged(queue).readyStates = sub(queue.readyStates, 1, priority) .. state .. sub(queue.readyStates, priority + 2)
end

-- Lua can unpack only a few thousand values at once. The chunk size is even, to keep pairs together.
local function callInChunks(values, command, key)
  for first = 1, #values, 2000 do
    call(command, key, unpack(values, first, min(first + 1999, #values)))
  end
end

local function deleteQueue(queue)
  call('HDEL', STATE, queue.name)
  if not queue.isWork then
    return call('UNLINK', queueKey('data', queue), queueKey('order', queue))
  end
  call('UNLINK', queueKey('data', queue))
  if queue.readyStates ~= NO_STREAMS then
    for priority = 0, 9 do call('UNLINK', readyStreamKey(queue, priority)) end
  end
end

-- fields holds further names and values for the state hash.
local function saveState(fields)
  for _, queue in ipairs(changedQueues) do
    if queue.entries == 0 then
      deleteQueue(queue)
    else
      if queue.emptySegments then
        callInChunks(queue.emptySegments, 'XDEL', queueKey('data', queue))
        if not queue.isWork then callInChunks(queue.emptySegments, 'XDEL', queueKey('order', queue)) end
      end
      fields[#fields + 1] = queue.name
      fields[#fields + 1] = pack(QUEUE_LAYOUT,
        queue.entries, queue.bytes, queue.leased, queue.dueAt, queue.expiresAt, queue.readyStates)
    end
  end
  fields[#fields + 1] = 'tenant'
  fields[#fields + 1] = pack(TENANT_LAYOUT, sequence, tenantBytes, sweepAt)
  callInChunks(fields, 'HSET', STATE)
end

-- Milliseconds until a time, or -1 for never.
local function timeUntil(at)
  if at == NEVER then return -1 end
  return at > now and at - now or 0
end
