-- Applies a batch of commits in order, each atomically, and the batch at most once.
--
-- KEYS[1]  the tenant's key
-- ARGV[1]  the sender's session
-- ARGV[2]  the batch's number, which increases within a session
-- ARGV[3]  '1' if only draining commits may be applied
-- ARGV[4]  the channel for wake-ups
-- ARGV[5]  the start of a wake-up message
-- ARGV[6]  the steps. For each commit: whether it drains (1 byte) and its number
--          of steps (4). For each step: its code (1) and number of arguments (4)
-- ARGV[7]  how many queue names follow, to be loaded in one call
-- then those names, and then the steps' arguments
--
-- Result: {milliseconds until a record expires, statuses, wake-ups, the batch's time, the two values of
-- describeReceipt from before the batch}. A commit's status is 4 bytes (0 applied, 2^32-1 out of memory, otherwise
-- the number of the failed step, from 1) and 1 byte for how many of that step's ids passed.

local STEPS = {
  guards.lease, guards.presence, guards.version, guards.empty, guards.depth, guards.bytes,
  writes.remove, writes.delete, writes.clear, writes.set, writes.persist, writes.put, writes.move,
  writes.updateMetadata, writes.reschedule, writes.expedite, writes.renew, writes.trim, writes.wakeup,
  writes.tag, writes.replaceTags,
}
local APPLIED, NO_MEMORY = '\0\0\0\0\0', '\255\255\255\255\0'

-- The sender gets its wake-ups in the reply, so this publishes only if there is another subscriber; the sender's
-- private channel counts its own subscriptions. The counts are per server, so on a Cluster every Store subscribes
-- to a separate channel on each master. A failure to publish must not fail a batch that has been applied.
local function publish(channel, message)
  local counts = pcall('PUBSUB', 'NUMSUB', channel, channel .. ':' .. ARGV[1])
  if counts.err or counts[2] > counts[4] then pcall('PUBLISH', channel, message) end
end

function operations.commit()
  local receiptField, batch, drainOnly, plan = 'r' .. ARGV[1], tonumber(ARGV[2]), ARGV[3] == '1', ARGV[6]
  local preloadCount = tonumber(ARGV[7])
  local loaded = call('HMGET', STATE, 'tenant', receiptField, unpack(ARGV, 8, 7 + preloadCount))
  decodeTenant(loaded[1])
  for i = 1, preloadCount do decodeQueue(ARGV[7 + i], loaded[2 + i]) end

  local previousBatch, lastRegistration = describeReceipt(loaded[2])
  if loaded[2] then
    local latest, appliedAt, statuses, wakeupsAt = unpackBytes(RECEIPT_LAYOUT, loaded[2])
    if batch == latest then
      -- WAIT covers only what its own connection wrote, so a retry writes too.
      call('HSET', STATE, receiptField, loaded[2])
      return { timeUntil(sweepAt), statuses, sub(loaded[2], wakeupsAt), appliedAt, previousBatch, lastRegistration }
    end
    if batch < latest then return redis.error_reply('STALE a later batch has been applied') end
  else
    registerSession(receiptField)
  end

  local statuses, planAt, at = {}, 1, 8 + preloadCount
  while planAt <= #plan do
    local draining, steps
    draining, steps, planAt = unpackBytes('>BI4', plan, planAt)
    local status = drainOnly and draining == 0 and NO_MEMORY or APPLIED
    for step = 1, steps do
      local code, count
      code, count, planAt = unpackBytes('>BI4', plan, planAt)
      if status == APPLIED then
        local passedCount = STEPS[code](at, at + count - 1)
        if passedCount then status = pack('>I4B', step, passedCount) end
      end
      at = at + count
    end
    statuses[#statuses + 1] = status
  end
  flushReleases()

  local wakeups = encodeWakeups(topics)
  statuses = table.concat(statuses)
  saveState({ receiptField, pack(RECEIPT_LAYOUT, batch, now, #statuses, statuses) .. wakeups })
  if wakeups ~= '' then publish(ARGV[4], ARGV[5] .. wakeups) end
  return { timeUntil(sweepAt), statuses, wakeups, now, previousBatch, lastRegistration }
end
