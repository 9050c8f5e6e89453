-- Finds an entry in whichever queue holds it.
--
-- KEYS[1]  the tenant's key
-- ARGV[1]  the id
--
-- Result: {queue, 1 if an unexpired lease holds it, the id that blocks it or '', row}, or {}.

function operations.find()
  local id = ARGV[1]
  local run = findRun(id)
  local fields = run and readSegment(run)
  if not fields then return {} end

  local queue = run.queue
  local expires = run.state == LEASED and call('ZSCORE', queueKey('leases', queue), formatInt(run.stateValue))
  local first = queue.isWork and run.digest ~= '' and findOldestWithKey(queue, run.digest) or id
  return {
    queue.name,
    expires and tonumber(expires) > now and 1 or 0,
    first ~= id and first or '',
    encodeRow(sliceRun(run, byte(id, 16), byte(id, 16)), fields),
  }
end
