-- Works on a policy whose second line has a misspelt key, and prints what Neovim gets from the server.

local function say(...)
  io.stdout:write(table.concat({ ... }, " "), "\n")
end

local function await_diagnostics(count)
  assert(vim.wait(60000, function()
    return #vim.diagnostic.get(0) == count
  end, 10), "the diagnostics never came to " .. count)
end

local function ask(method, params)
  params.textDocument = { uri = vim.uri_from_bufnr(0) }
  local _, answer = next(assert(vim.lsp.buf_request_sync(0, "textDocument/" .. method, params, 60000)))
  return answer.result
end

local function drive()
  await_diagnostics(1)
  local found = vim.diagnostic.get(0)[1]
  say("diagnostic", ("%d:%d-%d"):format(found.lnum, found.col, found.end_col), found.message)

  local key = { line = 1, character = 1 }
  local fix = ask("codeAction", { range = { start = key, ["end"] = key }, context = { diagnostics = {} } })[1]
  vim.lsp.util.apply_workspace_edit(fix.edit, "utf-16")
  await_diagnostics(0)
  say("fixed", vim.fn.getline(2))
  say(ask("hover", { position = key }).contents.value)

  vim.fn.append(2, "uni")
  await_diagnostics(1)
  for _, item in ipairs(ask("completion", { position = { line = 2, character = 3 } })) do
    say("completion", item.label)
  end
  say("omnifunc", vim.bo.omnifunc)
end

local ok, problem = pcall(drive)
if not ok then
  io.stderr:write(problem, "\n")
end
vim.cmd(ok and "qall!" or "cquit!")
