package qtrunk.opendaylight;

import com.google.common.collect.Sets;
import com.typesafe.config.Config;
import com.typesafe.config.ConfigFactory;
import com.typesafe.config.ConfigRenderOptions;
import io.lighty.core.controller.api.LightyServices;
import io.lighty.core.controller.impl.LightyControllerBuilder;
import io.lighty.core.controller.impl.util.ControllerConfigUtils;
import io.lighty.modules.northbound.restconf.community.impl.util.RestConfConfigUtils;
import io.lighty.modules.southbound.netconf.impl.util.NetconfConfigUtils;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** OpenDaylight's datastore, single or as one member of a cluster. */
final class Datastore {
    private Datastore() {}

    /** In a cluster, this waits until most members are up. */
    static LightyServices start(Settings.Cluster cluster) throws Exception {
        var configuration = ControllerConfigUtils.getDefaultSingleNodeConfiguration(
                Sets.union(RestConfConfigUtils.YANG_MODELS, NetconfConfigUtils.NETCONF_TOPOLOGY_MODELS));
        var akka = configuration.getActorSystemConfig();
        akka.setConfig(ConfigFactory.parseResources("qtrunk-akka.conf").withFallback(akka.getConfig()));
        if (cluster != null) {
            MemberTls.cluster = cluster;
            akka.setConfig(membership(cluster).withFallback(akka.getConfig()));
            configuration.setModuleShardsConfig(writeShards(cluster.members().size()).toString());
            var properties = new HashMap<>(configuration.getDatastoreProperties());
            properties.put("initial-settle-timeout-multiplier", "0"); // no limit
            configuration.setDatastoreProperties(properties);
        }
        var controller = new LightyControllerBuilder().from(configuration).build();
        Main.start(controller);
        var services = controller.getServices();
        // A member that the others have given up can come back only as a new process.
        services.getActorSystemProvider().getActorSystem()
                .registerOnTermination(() -> Main.fail("this member has lost its cluster"));
        return services;
    }

    private static Config membership(Settings.Cluster cluster) {
        var seeds = cluster.members().stream().map(address -> "akka://opendaylight-cluster-data@" + address);
        return ConfigFactory.parseMap(Map.of(
                "akka.remote.artery.canonical.hostname", cluster.host(),
                "akka.remote.artery.canonical.port", cluster.port(),
                "akka.remote.artery.bind.hostname", cluster.host(),
                "akka.remote.artery.bind.port", cluster.port(),
                "akka.cluster.seed-nodes", seeds.toList(),
                "akka.cluster.roles", List.of(memberName(cluster.index()))));
    }

    /** Every member holds a copy of every shard. */
    private static Path writeShards(int members) throws IOException {
        var replicas = IntStream.range(0, members).mapToObj(Datastore::memberName).toList();
        var modules = Stream.of("default", "topology", "inventory")
                .map(name -> Map.of("name", name, "shards", List.of(Map.of("name", name, "replicas", replicas))));
        var shards = ConfigFactory.parseMap(Map.of("module-shards", modules.toList()));
        return Files.writeString(Path.of("module-shards.conf"), shards.root().render(ConfigRenderOptions.concise()));
    }

    private static String memberName(int index) {
        return "member-" + (index + 1);
    }
}
