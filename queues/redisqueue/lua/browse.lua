-- Lists part of a queue, in the order of its stream.
--
-- KEYS[1]  the tenant's key
-- ARGV[1]  the queue
-- ARGV[2]  a key's digest, or '' for every entry
-- ARGV[3]  the segment to start at
-- ARGV[4]  the slot to start at within that segment
-- ARGV[5]  the maximum number of entries
-- ARGV[6]  the body bytes at which to stop
--
-- Result: {the next page's segment or 0, its slot, row...}.

function operations.browse()
  local queue, digest = getQueue(ARGV[1]), ARGV[2]
  local startSegment, startSlot = tonumber(ARGV[3]), tonumber(ARGV[4])
  local entriesLeft, bytesLeft = tonumber(ARGV[5]), tonumber(ARGV[6])
  local result = { 0, 0 }

  -- Appends as much of run as fits. Returns false when the page is full.
  local function appendRun(run, fields)
    local lo = run.segment == startSegment and math.max(run.lo, startSlot) or run.lo
    if lo > run.hi then return true end
    if entriesLeft > 0 and bytesLeft > 0 then
      fields = fields or readSegment(run)
      if not containsRun(fields, run) then return true end
      local part = sliceRun(run, lo, lo + entriesLeft - 1)
      result[#result + 1] = encodeRow(part, fields)
      entriesLeft, bytesLeft = entriesLeft - (part.hi - lo + 1), bytesLeft - countBodyBytes(part, lo, part.hi)
      lo = part.hi + 1
      if lo > run.hi then return true end
    end
    result[1], result[2] = run.segment, lo
    return false
  end

  if digest ~= '' then
    local members = call('ZRANGEBYLEX', queueKey('keys', queue), '[' .. digest .. pack('>I7', startSegment),
      '(' .. digest .. '\255', 'LIMIT', '0', formatInt(entriesLeft + 1))
    for _, member in ipairs(members) do
      local run = findRun(sub(member, 24))
      if run and not appendRun(run) then return result end
    end
    -- Unreadable entries may have left the page short.
    if #members > tonumber(ARGV[5]) then result[1] = unpackBytes('>I7', members[#members], 17) + 1 end
    return result
  end

  -- One segment at a time, since each may be large.
  local from = ARGV[3]
  while true do
    local found = call('XRANGE', queueKey('data', queue), from, '+', 'COUNT', '1')[1]
    if not found then return result end
    local segment, fields = tonumber(string.match(found[1], '^%d+')), found[2]
    for _, run in ipairs(getSegmentSpan(found) and findRuns(fields[SPAN]) or {}) do
      if run.segment == segment and not appendRun(run, fields) then return result end
    end
    from = '(' .. found[1]
  end
end
