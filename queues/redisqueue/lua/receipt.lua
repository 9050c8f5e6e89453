-- Reads a session's receipt.
--
-- KEYS[1]  the tenant's key
-- ARGV[1]  the session
--
-- Result: {the two values of describeReceipt}.

function operations.receipt() return { describeReceipt(call('HGET', STATE, 'r' .. ARGV[1])) } end
