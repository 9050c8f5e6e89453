-- Deletes one batch of expired records.
--
-- KEYS[1]  the tenant's key
--
-- Result: {milliseconds until a record expires: 0 if expired ones remain, -1 for never}.

function operations.sweep()
  decodeTenant(call('HGET', STATE, 'tenant'))
  if sweepAt <= now then
    sweepRecords()
    saveState({})
  end
  return { timeUntil(sweepAt) }
end
