-- For wrk: posts the body in the file that is the first argument. With a second argument, every request asks for a
-- different amount of memory, counting up from it.
function init(args)
  local file = io.open(args[1])
  local body = file:read("*a")
  file:close()
  wrk.method, wrk.headers["Content-Type"] = "POST", "application/json"
  fixed = wrk.format(nil, nil, nil, body)
  counter = tonumber(args[2])
  if counter then before, after = fixed:match("^(.*)16000000(Ki.*)$") end
end

function request()
  if not counter then return fixed end
  counter = counter + 1
  return before .. counter .. after
end
