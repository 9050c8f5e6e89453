-- Reads the ids that have a tag, in descending order.
--
-- KEYS[1]  the tenant's key
-- ARGV[1]  the tag
-- ARGV[2]  the upper bound, as ZRANGE BYLEX takes it
-- ARGV[3]  the maximum number of ids
--
-- Result: {id...}.

function operations.tagged()
  return call('ZRANGE', taggedKey(ARGV[1]), ARGV[2], '-', 'BYLEX', 'REV', 'LIMIT', '0', ARGV[3])
end
