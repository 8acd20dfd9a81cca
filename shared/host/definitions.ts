import * as z from 'zod';
import { absolutePath, port, slot } from '../contract/fields.ts';

const word = z.string().regex(/^[^\0]*$/);
const env = z.record(z.string().regex(/^[A-Za-z_]\w*$/), word).optional();
const command = z
  .array(word)
  .refine(([program]) => program !== undefined, { error: 'the command line is empty', abort: true })
  .refine(([program]) => absolutePath.safeParse(program).success, {
    error: 'it must begin with an absolute path',
  });

export const customDistribution = z.strictObject({
  command: command.describe(
    "The program, by its absolute path, and its arguments. They may hold placeholders such as `{port}`, and the program's path may use `{version}`.",
  ),
  env: env.describe("The server's environment, besides `PATH`."),
  versionArgs: z
    .array(word)
    .default(['--version'])
    .describe('The arguments with which the program prints its version.'),
  ports: z
    .array(z.string().regex(/^[a-z]+$/))
    .default([])
    .describe(
      'Names for more ports, besides the port that the front leads to. Each becomes a placeholder `{port.NAME}`.',
    ),
  gate: z
    .strictObject(
      {
        path: z
          .string()
          .regex(/^\/[!-~]*$/)
          .optional()
          .describe("An HTTP path that must answer 200 to the admin's certificate."),
        logMark: z.string().min(1).optional().describe('Text that the server must have logged.'),
        passes: z.int().min(1).max(100).default(5).describe('How many times in a row the gate must pass.'),
      },
      { error: ({ input }) => (input === undefined ? 'the server has no gate' : undefined) },
    )
    .refine(({ path, logMark }) => path ?? logMark, {
      error: 'the server has no gate: give a path or a logMark',
    })
    .describe('How Baton knows that the server is ready. It needs `path`, `logMark` or both.'),
  kubernetesApi: z
    .boolean()
    .default(true)
    .describe(
      'Whether the server has nodes, pods, leases, endpoints and `kube-system`. If it does not, as with kcp, Baton skips all that needs them, which includes the proof that the slots share a store.',
    ),
});
export type CustomDistribution = z.infer<typeof customDistribution>;

export const cloudProvider = z.strictObject({
  command: command.describe('The program, by its absolute path, and its arguments.'),
  env: env.describe(
    'More variables for its environment. Baton sets `KUBECONFIG`, `CLUSTER_NAME` and `NODES_FILE`.',
  ),
  readyMark: z
    .string()
    .min(1, { error: 'it has no gate: the mark is empty' })
    .default('"phase":"Ready"')
    .describe('Text that the program logs when it is ready.'),
  nodesFile: absolutePath
    .optional()
    .describe("A list of nodes that you keep, which `NODES_FILE` then names instead of Baton's list."),
});
export type CloudProvider = z.infer<typeof cloudProvider>;

export const foreignInstallation = z.strictObject({
  front: command.describe(
    'A command that asks the front, and prints its backend as `HOST:PORT`, or nothing.',
  ),
  slots: z
    .partialRecord(
      slot,
      z.strictObject({
        port: port.describe("The port on which the slot's server listens."),
        command: command.describe('The command line that the process on that port should have.'),
        digest: z
          .string()
          .regex(/^sha256:[0-9a-f]{64}$/, { error: 'expected sha256: and 64 hexadecimal digits' })
          .optional()
          .describe('The digest that its program should have, as `sha256:` and 64 hexadecimal digits.'),
      }),
    )
    .describe("The slots, as `a` and `b`. The active slot is the one that has the backend's port."),
  kubeconfig: absolutePath
    .optional()
    .describe('A kubeconfig that can read the controller lease. Without it, no lease is judged.'),
  lease: z
    .string()
    .regex(/^[a-z0-9][-a-z0-9]*\/[a-z0-9][-a-z0-9.]*$/, { error: 'expected NAMESPACE/NAME' })
    .default('kube-system/kube-controller-manager')
    .describe('The controller lease, as `NAMESPACE/NAME`.'),
  watch: z
    .array(absolutePath)
    .default([])
    .describe(
      'Files or directories that change when the front or a slot does, so that host-authority looks again.',
    ),
});
export type ForeignInstallation = z.infer<typeof foreignInstallation>;

export const authorityApi = z.strictObject({
  kubeconfig: absolutePath.describe('A kubeconfig for that API.'),
  workspaces: z
    .array(
      z
        .string()
        .regex(/^[a-z0-9][-a-z0-9]*(:[a-z0-9][-a-z0-9]*)*$/, { error: 'expected a path such as root:team' }),
    )
    .min(1)
    .optional()
    .describe(
      'For kcp: the workspaces to follow, such as `root:team`. Without them, host-authority follows what the kubeconfig points at.',
    ),
});
export type AuthorityApi = z.infer<typeof authorityApi>;

export const backupTarget = z
  .strictObject({
    dir: absolutePath.optional().describe('A directory to copy backups into, such as a mounted share.'),
    command: command
      .optional()
      .describe(
        "A command that sends a backup elsewhere. Its arguments may hold `{dir}` (the backup's directory), `{cluster}` and `{name}` (the backup's name). Baton never removes what it has sent.",
      ),
    env: env.describe("Variables for the command's environment."),
  })
  .refine(({ dir, command }) => !dir !== !command, { error: 'give either dir or command' });
export type BackupTarget = z.infer<typeof backupTarget>;
