package qtrunk.opendaylight;

import io.lighty.core.controller.api.LightyServices;
import java.util.concurrent.TimeUnit;
import org.opendaylight.aaa.encrypt.AAAEncryptionService;
import org.opendaylight.netconf.client.NetconfClientFactoryImpl;
import org.opendaylight.netconf.client.conf.NetconfClientConfiguration.NetconfClientProtocol;
import org.opendaylight.netconf.client.conf.NetconfClientConfigurationBuilder;
import org.opendaylight.netconf.client.mdsal.DeviceActionFactoryImpl;
import org.opendaylight.netconf.client.mdsal.impl.DefaultBaseNetconfSchemaProvider;
import org.opendaylight.netconf.client.mdsal.impl.DefaultSchemaResourceManager;
import org.opendaylight.netconf.common.impl.DefaultNetconfTimer;
import org.opendaylight.netconf.keystore.legacy.NetconfKeystore;
import org.opendaylight.netconf.keystore.legacy.impl.DefaultNetconfKeystoreService;
import org.opendaylight.netconf.topology.impl.NetconfTopologyImpl;
import org.opendaylight.netconf.topology.singleton.impl.NetconfTopologyManager;
import org.opendaylight.netconf.topology.spi.NetconfClientConfigurationBuilderFactory;
import org.opendaylight.netconf.topology.spi.NetconfTopologySchemaAssembler;
import org.opendaylight.netconf.transport.tls.FixedSslHandlerFactory;
import org.opendaylight.yang.gen.v1.urn.ietf.params.xml.ns.yang.ietf.netconf.client.rev240814.netconf.client.initiate.stack.grouping.transport.tls.tls.TcpClientParametersBuilder;
import org.opendaylight.yang.gen.v1.urn.opendaylight.netconf.device.rev241009.connection.parameters.Protocol;
import org.opendaylight.yang.gen.v1.urn.opendaylight.netconf.device.rev241009.credentials.credentials.KeyAuth;
import org.opendaylight.yang.gen.v1.urn.opendaylight.netconf.node.topology.rev240911.netconf.node.augment.NetconfNode;
import org.opendaylight.yang.gen.v1.urn.tbd.params.xml.ns.yang.network.topology.rev131021.NodeId;

/**
 * OpenDaylight's NETCONF topology, with our way to connect. Its own also allows plain TCP, and SSH
 * with any host key.
 */
final class Southbound implements NetconfClientConfigurationBuilderFactory {
    static final String TOPOLOGY = "topology-netconf";

    private volatile NetconfKeystore keystore = NetconfKeystore.EMPTY;

    private Southbound() {}

    static void start(LightyServices services, AAAEncryptionService cipher, boolean clustered) {
        var connections = new Southbound();
        var data = services.getBindingDataBroker();
        var rpcs = services.getRpcProviderService();
        var singletons = services.getClusterSingletonServiceProvider();
        new DefaultNetconfKeystoreService(data, rpcs, singletons, cipher)
                .registerKeystoreConsumer(keystore -> connections.keystore = keystore);
        var timer = new DefaultNetconfTimer();
        var clients = new NetconfClientFactoryImpl(timer);
        var assembler = new NetconfTopologySchemaAssembler(1, 1, 10, TimeUnit.SECONDS);
        var schemas = new DefaultSchemaResourceManager(services.getYangParserFactory());
        var baseSchemas = new DefaultBaseNetconfSchemaProvider(services.getYangParserFactory());
        var mounts = services.getDOMMountPointService();
        var actions = new DeviceActionFactoryImpl();
        if (clustered) {
            // One member holds each mount's session, and the others pass their calls to it.
            new NetconfTopologyManager(baseSchemas, data, singletons, timer, assembler,
                    services.getActorSystemProvider(), clients, mounts, cipher, rpcs, actions, schemas, connections);
        } else {
            new NetconfTopologyImpl(TOPOLOGY, clients, timer, assembler, schemas, data, mounts, cipher, connections,
                    rpcs, baseSchemas, actions);
        }
    }

    @Override
    public NetconfClientConfigurationBuilder createClientConfigurationBuilder(NodeId id, NetconfNode node) {
        var tls = !node.requireTcpOnly()
                && node.getProtocol() != null
                && node.getProtocol().getName() == Protocol.Name.TLS;
        if (!tls || !(node.getCredentials() instanceof KeyAuth credentials)) {
            throw new IllegalArgumentException("a mount needs the protocol TLS and a key-based key-id");
        }
        var host = node.requireHost();
        var name = host.getIpAddress() == null ? host.getDomainName().getValue() : host.getIpAddress().stringValue();
        var context = new MountTls(() -> keystore, credentials.getKeyBased().getKeyId(), name);
        return NetconfClientConfigurationBuilder.create()
                .withName(id.getValue())
                .withProtocol(NetconfClientProtocol.TLS)
                .withSslHandlerFactory(new FixedSslHandlerFactory(context))
                .withTcpParameters(new TcpClientParametersBuilder()
                        .setRemoteAddress(host)
                        .setRemotePort(node.requirePort())
                        .build())
                .withConnectionTimeoutMillis(node.requireConnectionTimeoutMillis().toJava());
    }
}
