import { failureOf } from '../../shared/system/errors.ts';
import { ensureTool, type ToolName, toolSettings } from '../../shared/tools/index.ts';

process.umask(0o077);
try {
  const [name, version] = process.argv[2].split('@');
  const tool = await ensureTool({ name: name as ToolName, version }, toolSettings(), {
    onProgress: console.error,
  });
  console.log(JSON.stringify(tool));
} catch (error) {
  console.error(failureOf(error));
  process.exitCode = 1;
}
