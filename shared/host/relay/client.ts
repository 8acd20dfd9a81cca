import { ControlClient } from './control-client.ts';
import { type RelayVerbs, type RouteStatus, relayVerbs } from './protocol.ts';

export class RelayClient extends ControlClient<RelayVerbs> {
  constructor(socketPath: string) {
    super(socketPath, relayVerbs, 'the relay');
  }

  async find(route: string): Promise<RouteStatus | undefined> {
    return (await this.send('list', {})).find((each) => each.route === route);
  }
}
