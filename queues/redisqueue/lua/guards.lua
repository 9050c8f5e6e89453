-- Shared part: a commit's guards. Each takes the ARGV index of its first argument; its comment lists the
-- arguments. It returns nil if it holds, and otherwise how many of its ids passed.

local guards = {}

local function findFirstMismatch(span, state, stateValue, queueName)
  local lo, hi = byte(span, 16, 17)
  local slot = lo
  for _, run in ipairs(findRuns(span)) do
    if run.lo > slot or (state and (run.state ~= state or run.stateValue ~= stateValue))
      or (queueName and run.queue.name ~= queueName) then
      break
    end
    slot = run.hi + 1
  end
  if slot <= hi then return slot - lo end
end

-- span, token
function guards.lease(at) return findFirstMismatch(ARGV[at], LEASED, tonumber(ARGV[at + 1])) end

-- span, queue
function guards.presence(at) return findFirstMismatch(ARGV[at], nil, nil, ARGV[at + 1]) end

-- key, version
function guards.version(at)
  if decodeRecord(call('HGET', VERSIONS, ARGV[at])) ~= tonumber(ARGV[at + 1]) then return 0 end
end

-- queue, key digest or nothing
function guards.empty(at)
  local queue, digest = getQueue(ARGV[at]), ARGV[at + 1]
  if queue.entries > 0 and (digest == '' or findOldestWithKey(queue, digest)) then return 0 end
end

-- maximum entries, queue...
function guards.depth(at, last)
  local entries = 0
  for i = at + 1, last do entries = entries + getQueue(ARGV[i]).entries end
  if entries > tonumber(ARGV[at]) then return 0 end
end

-- limit
function guards.bytes(at)
  if tenantBytes >= tonumber(ARGV[at]) then return 0 end
end
