package qtrunk.opendaylight;

import static org.opendaylight.mdsal.common.api.LogicalDatastoreType.CONFIGURATION;

import com.google.common.net.InetAddresses;
import java.security.GeneralSecurityException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.concurrent.ExecutionException;
import org.opendaylight.aaa.encrypt.AAAEncryptionService;
import org.opendaylight.mdsal.binding.api.DataBroker;
import org.opendaylight.mdsal.binding.api.ReadWriteTransaction;
import org.opendaylight.mdsal.common.api.OptimisticLockFailedException;
import org.opendaylight.yang.gen.v1.urn.ietf.params.xml.ns.yang.ietf.inet.types.rev130715.DomainName;
import org.opendaylight.yang.gen.v1.urn.ietf.params.xml.ns.yang.ietf.inet.types.rev130715.Host;
import org.opendaylight.yang.gen.v1.urn.ietf.params.xml.ns.yang.ietf.inet.types.rev130715.IetfInetUtil;
import org.opendaylight.yang.gen.v1.urn.ietf.params.xml.ns.yang.ietf.inet.types.rev130715.PortNumber;
import org.opendaylight.yang.gen.v1.urn.opendaylight.netconf.device.rev241009.connection.parameters.Protocol;
import org.opendaylight.yang.gen.v1.urn.opendaylight.netconf.device.rev241009.connection.parameters.ProtocolBuilder;
import org.opendaylight.yang.gen.v1.urn.opendaylight.netconf.device.rev241009.credentials.credentials.KeyAuth;
import org.opendaylight.yang.gen.v1.urn.opendaylight.netconf.device.rev241009.credentials.credentials.KeyAuthBuilder;
import org.opendaylight.yang.gen.v1.urn.opendaylight.netconf.device.rev241009.credentials.credentials.key.auth.KeyBasedBuilder;
import org.opendaylight.yang.gen.v1.urn.opendaylight.netconf.keystore.rev240708.Keystore;
import org.opendaylight.yang.gen.v1.urn.opendaylight.netconf.keystore.rev240708.KeystoreBuilder;
import org.opendaylight.yang.gen.v1.urn.opendaylight.netconf.keystore.rev240708._private.keys.PrivateKey;
import org.opendaylight.yang.gen.v1.urn.opendaylight.netconf.keystore.rev240708._private.keys.PrivateKeyBuilder;
import org.opendaylight.yang.gen.v1.urn.opendaylight.netconf.keystore.rev240708.trusted.certificates.TrustedCertificate;
import org.opendaylight.yang.gen.v1.urn.opendaylight.netconf.keystore.rev240708.trusted.certificates.TrustedCertificateBuilder;
import org.opendaylight.yang.gen.v1.urn.opendaylight.netconf.node.topology.rev240911.NetconfNodeAugment;
import org.opendaylight.yang.gen.v1.urn.opendaylight.netconf.node.topology.rev240911.NetconfNodeAugmentBuilder;
import org.opendaylight.yang.gen.v1.urn.opendaylight.netconf.node.topology.rev240911.netconf.node.augment.NetconfNodeBuilder;
import org.opendaylight.yang.gen.v1.urn.tbd.params.xml.ns.yang.network.topology.rev131021.NetworkTopology;
import org.opendaylight.yang.gen.v1.urn.tbd.params.xml.ns.yang.network.topology.rev131021.NodeId;
import org.opendaylight.yang.gen.v1.urn.tbd.params.xml.ns.yang.network.topology.rev131021.TopologyId;
import org.opendaylight.yang.gen.v1.urn.tbd.params.xml.ns.yang.network.topology.rev131021.network.topology.Topology;
import org.opendaylight.yang.gen.v1.urn.tbd.params.xml.ns.yang.network.topology.rev131021.network.topology.TopologyBuilder;
import org.opendaylight.yang.gen.v1.urn.tbd.params.xml.ns.yang.network.topology.rev131021.network.topology.TopologyKey;
import org.opendaylight.yang.gen.v1.urn.tbd.params.xml.ns.yang.network.topology.rev131021.network.topology.topology.Node;
import org.opendaylight.yang.gen.v1.urn.tbd.params.xml.ns.yang.network.topology.rev131021.network.topology.topology.NodeBuilder;
import org.opendaylight.yangtools.binding.DataObjectIdentifier;
import org.opendaylight.yangtools.binding.util.BindingMap;
import org.opendaylight.yangtools.yang.common.Uint16;
import org.opendaylight.yangtools.yang.common.Uint32;

/**
 * Puts the configuration file's controllers in the datastore, in place of those of the last start.
 * A controller's key is named file:NAME and its CAs file:NAME#N. What RESTCONF added is kept.
 */
record FileMounts(DataBroker data, AAAEncryptionService cipher) {
    private static final String PREFIX = "file:";
    // OpenDaylight's own pause between attempts grows to half an hour.
    private static final Uint16 FIRST_RETRY_MS = Uint16.valueOf(500);
    private static final Uint32 SLOWEST_RETRY_MS = Uint32.valueOf(5000);
    private static final TopologyKey TOPOLOGY_KEY = new TopologyKey(new TopologyId(Southbound.TOPOLOGY));
    private static final DataObjectIdentifier<Topology> TOPOLOGY =
            DataObjectIdentifier.builder(NetworkTopology.class).child(Topology.class, TOPOLOGY_KEY).build();
    private static final DataObjectIdentifier<Keystore> KEYSTORE =
            DataObjectIdentifier.builder(Keystore.class).build();

    /** The controller of the file that a keystore entry belongs to, or "" for all other entries. */
    static String ownerOf(String entry) {
        return entry.startsWith(PREFIX) ? entry.split("#", 2)[0] : "";
    }

    void replace(List<Settings.Controller> controllers) throws Exception {
        while (true) {
            var transaction = data.newReadWriteTransaction();
            replaceKeys(transaction, controllers);
            replaceNodes(transaction, controllers);
            try {
                transaction.commit().get();
                return;
            } catch (ExecutionException error) {
                // Another member that starts at the same time may have written first.
                if (!(error.getCause() instanceof OptimisticLockFailedException)) {
                    throw error;
                }
            }
        }
    }

    private void replaceKeys(ReadWriteTransaction transaction, List<Settings.Controller> controllers)
            throws Exception {
        var old = transaction.read(CONFIGURATION, KEYSTORE).get().orElse(new KeystoreBuilder().build());
        var keys = new ArrayList<PrivateKey>(old.nonnullPrivateKey().values());
        var trusted = new ArrayList<TrustedCertificate>(old.nonnullTrustedCertificate().values());
        keys.removeIf(key -> key.getName().startsWith(PREFIX));
        trusted.removeIf(certificate -> certificate.getName().startsWith(PREFIX));
        for (var controller : controllers) {
            var name = PREFIX + controller.name();
            var identity = controller.identity();
            keys.add(new PrivateKeyBuilder()
                    .setName(name)
                    .setAlgorithm(identity.algorithm())
                    .setData(cipher.encrypt(identity.key()))
                    .setCertificateChain(sealed(identity.chain()))
                    .build());
            var count = 0;
            for (var authority : sealed(controller.authorities())) {
                trusted.add(new TrustedCertificateBuilder()
                        .setName(name + "#" + ++count)
                        .setCertificate(authority)
                        .build());
            }
        }
        transaction.put(CONFIGURATION, KEYSTORE, new KeystoreBuilder(old)
                .setPrivateKey(BindingMap.of(keys))
                .setTrustedCertificate(BindingMap.of(trusted))
                .build());
    }

    private List<byte[]> sealed(List<byte[]> certificates) throws GeneralSecurityException {
        var sealed = new ArrayList<byte[]>();
        for (var certificate : certificates) {
            sealed.add(cipher.encrypt(certificate));
        }
        return sealed;
    }

    private static void replaceNodes(ReadWriteTransaction transaction, List<Settings.Controller> controllers)
            throws Exception {
        var old = transaction.read(CONFIGURATION, TOPOLOGY).get()
                .orElse(new TopologyBuilder().withKey(TOPOLOGY_KEY).build());
        var nodes = new HashMap<>(old.nonnullNode());
        nodes.values().removeIf(FileMounts::isFromFile);
        controllers.stream().map(FileMounts::node).forEach(node -> nodes.put(node.key(), node));
        // Any write would end the sessions that other members hold.
        if (!nodes.equals(old.nonnullNode())) {
            transaction.put(CONFIGURATION, TOPOLOGY, new TopologyBuilder(old).setNode(nodes).build());
        }
    }

    private static boolean isFromFile(Node node) {
        var mount = node.augmentation(NetconfNodeAugment.class);
        return mount != null
                && mount.getNetconfNode() != null
                && mount.getNetconfNode().getCredentials() instanceof KeyAuth credentials
                && (PREFIX + node.getNodeId().getValue()).equals(credentials.getKeyBased().getKeyId());
    }

    private static Node node(Settings.Controller controller) {
        var host = InetAddresses.isInetAddress(controller.host())
                ? new Host(IetfInetUtil.ipAddressFor(controller.host()))
                : new Host(new DomainName(controller.host()));
        var key = new KeyBasedBuilder().setUsername("opendaylight").setKeyId(PREFIX + controller.name());
        var mount = new NetconfNodeBuilder()
                .setHost(host)
                .setPort(new PortNumber(Uint16.valueOf(controller.port())))
                .setProtocol(new ProtocolBuilder().setName(Protocol.Name.TLS).build())
                .setCredentials(new KeyAuthBuilder().setKeyBased(key.build()).build())
                .setMinBackoffMillis(FIRST_RETRY_MS)
                .setMaxBackoffMillis(SLOWEST_RETRY_MS);
        return new NodeBuilder()
                .setNodeId(new NodeId(controller.name()))
                .addAugmentation(new NetconfNodeAugmentBuilder().setNetconfNode(mount.build()).build())
                .build();
    }
}
