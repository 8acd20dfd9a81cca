import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { connect } from 'nats';
import { connectionOptions } from '../../shared/bus/options.ts';
import { findLogin } from '../../shared/host/login.ts';
import { findFreePort } from '../../shared/system/ports.ts';
import { batonPath, Installation } from './installation.ts';
import { startNats } from './nats.ts';
import { oldNats, programsOf } from './programs.ts';

export const natsVersions = [
  ['the oldest', oldNats],
  ['the usual', undefined],
];

/** A host's config that has Baton run that nats-server. */
export async function withNats(version) {
  return { programDirs: [dirname((await programsOf('nats-server', version))['nats-server'])] };
}

/** A server with the config from `baton nats-config`, and what is run against it. */
export class Logins {
  desk = new Installation();
  out = this.desk.layout.path('nats-config');
  serverDir = join(this.out, 'server');
  #clients = [];
  #services = [];

  /** `program` is the command line that writes it. */
  static async write(version, { flags = [], program } = {}) {
    const logins = Object.assign(new Logins(), { version, flags, port: await findFreePort() });
    await logins.rewrite(program);
    return logins;
  }

  async rewrite(program = batonPath) {
    const sync = this.version === oldNats ? ['--no-sync'] : [];
    const where = ['--url', `tls://127.0.0.1:${this.port}`, '--out', this.out];
    await execa(process.execPath, [
      program,
      'nats-config',
      ...where,
      '--host',
      'north',
      'south',
      ...sync,
      ...this.flags,
    ]);
  }

  async startServer(config = undefined) {
    this.stopServer = await startNats(this.serverDir, this.port, config, this.version, 'SIGTERM');
  }

  address(login) {
    return findLogin(this.desk.layout, { BATON_NATS_LOGIN: join(this.out, login) }).address;
  }

  /** A plain client of the NATS library. */
  async connect(login, options = {}) {
    const nats = await connect({ ...connectionOptions(this.address(login)), ...options });
    this.#clients.push(nats);
    return nats;
  }

  run(login, ...args) {
    this.desk.env.BATON_NATS_LOGIN = join(this.out, login);
    return this.desk.run(...args);
  }

  startService(login, name) {
    const machine = new Installation();
    machine.env.BATON_NATS_LOGIN = join(this.out, login);
    const service = machine.run('service', name);
    this.#services.push({ machine, service });
    return service;
  }

  async destroy() {
    for (const nats of this.#clients) await nats.close();
    for (const { machine, service } of this.#services) {
      service.kill('SIGTERM');
      await service;
      await machine.destroy();
    }
    await this.stopServer?.();
    await this.desk.destroy();
  }
}
